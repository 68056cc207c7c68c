// The subtests that Node passes and a tenant need not. docs/web-platform-tests.md repeats the reasons.

/** @type {{ file: RegExp, subtest: RegExp, reason: string }[]} */
export const EXCEPTIONS = [];
