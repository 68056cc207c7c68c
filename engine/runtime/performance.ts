// It is a part of its own because time starts when it loads, so it is in no base image.
// Globals: performance
const origin = engine.now();

export const performance = {
  timeOrigin: Date.now(),
  now: (): number => Math.round((engine.now() - origin) * 10) / 10,
};
