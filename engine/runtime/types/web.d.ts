interface Parts {
  'event-types': typeof import('../event-types');
}
