// `donky/isolated-vm`: isolated-vm's API on Donky's domains. docs/isolated-vm.md lists the differences.
import '../addon/location';
import * as library from './api';
import { makeTransferable } from '../protocol/isolated-vm/transferable';

export * from './api';
export default library;

/** @internal Lets a program pass the library itself to a guest, however it imported it. */
export function markAsLibrary(exported: object): void {
  makeTransferable(exported, () => ({ kind: 'library' }));
}

markAsLibrary(library);
markAsLibrary(module.exports as object);
