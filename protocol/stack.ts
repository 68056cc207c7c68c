/**
 * V8 starts a stack with the message that its error was made with, and Node with the one that it has
 * now. They differ for the many classes that set `message` after `super()`. This gives Node's.
 */
export function withMessage(stack: string, name: string, message: string): string {
  const frames = stack.indexOf('\n    at ');
  const isV8s = stack.startsWith(`${name}: `) || stack.startsWith(`${name}\n`);
  if (frames < 0 || !isV8s || stack.startsWith(message, name.length + 2)) return stack;
  return `${name}: ${message}${stack.slice(frames)}`;
}
