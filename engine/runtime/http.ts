// Globals: Headers, Request, Response
export { fetch } from './http/fetch';
export { Headers } from './http/headers';
export { Request } from './http/request';
export { Response } from './http/response';
export { install, respond } from './http/serve';
