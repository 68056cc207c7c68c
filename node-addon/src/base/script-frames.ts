// A timeout's stack has the script's frames and then the host's. A log wants only the script's.

export const scriptFrames = new WeakMap<Error, string>();

/** Lines that each start with a newline, or an empty string. They are the tenant's text. */
export const scriptFramesOf = (error: Error): string => scriptFrames.get(error) ?? '';
