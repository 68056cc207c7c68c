// WebSockets, as a site has them. websocket/globals.ts makes the classes globals.
export { CloseEvent } from './websocket/close-event';
export { connect } from './websocket/link';
export { WebSocket, WebSocketPair, isWebSocket } from './websocket/socket';
