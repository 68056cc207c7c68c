interface PrivateParts {
  hashes: typeof import('../private/hashes');
}
