// Node globals: Buffer
import { lib } from './node/lib';

export const Buffer = lib('buffer').Buffer;
