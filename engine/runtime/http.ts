export { fetch } from './http/fetch';
export { Headers } from './http/headers';
export { Request } from './http/request';
export { Response } from './http/response';
// A script can reach IncomingRequest's prototype, and only what a part exports is sealed.
export { IncomingRequest, install, respond } from './http/serve';
