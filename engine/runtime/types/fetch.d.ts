interface Parts {
  blob: typeof import('../blob');
  connections: typeof import('../connections');
  'encoding-streams': typeof import('../encoding-streams');
  dispatcher: typeof import('../dispatcher');
  'form-data': typeof import('../form-data');
  integrity: typeof import('../integrity');
  'local-urls': typeof import('../local-urls');
  mime: typeof import('../mime');
  referrer: typeof import('../referrer');
}
