interface Parts {
  encoder: typeof import('../encoder');
}
