// A sealed part searches for a built-in's method at each call. Every request uses these methods, and
// the search would take most of its time, so they are found once. None of them looks anything up.

/* eslint-disable @typescript-eslint/unbound-method -- they are given their receivers */

type Method<Args extends unknown[], Result> = (text: string, ...args: Args) => Result;

const { call } = Function.prototype;

export const indexOf = call.bind(String.prototype.indexOf) as Method<[string, number?], number>;
export const slice = call.bind(String.prototype.slice) as Method<[number, number?], string>;
export const toLowerCase = call.bind(String.prototype.toLowerCase) as Method<[], string>;
export const toWellFormed = call.bind(String.prototype.toWellFormed) as Method<[], string>;
export const exec = call.bind(RegExp.prototype.exec) as (r: RegExp, s: string) => string[] | null;
