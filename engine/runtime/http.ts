// Globals: Headers, Request, Response
export { bindServices, fetch } from './http/fetch';
export { Headers, HeadersIterator } from './http/headers';
export { Request } from './http/request';
export { Response, allowWebSockets, isResponse } from './http/response';
export { declareSize } from './http/source';
export { becomeSite } from './http/workers';
export { install, respond, scheduled } from './http/serve';
