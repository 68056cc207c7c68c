import type { ExternalCopy } from './host-realm';

export interface ScriptOrigin {
  filename?: string | undefined;
  lineOffset?: number | undefined;
  columnOffset?: number | undefined;
}

export interface ScriptInfo extends ScriptOrigin {
  cachedData?: ExternalCopy<ArrayBuffer> | undefined;
  produceCachedData?: boolean | undefined;
}
