interface Parts {
  blob: typeof import('../blob');
}
