// The HTML standard's channels. Both ends of each are in one tenant.
// Globals: BroadcastChannel, MessageChannel, MessagePort
export { BroadcastChannel } from './messaging/broadcast';
export { MessageChannel, MessagePort, isOpenPort, isPort, transferPort } from './messaging/port';
