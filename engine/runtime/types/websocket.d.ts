interface Parts {
  websocket: typeof import('../websocket');
}
