// The model against the RTL's own tests.
import { onModel } from '../cores.mjs';
import { directed } from '../directed/run.mjs';
import { random } from '../random/run.mjs';

/** @param {import('../../build/report.mjs').Stage} stage */
export async function model(stage) {
  await directed(stage, onModel);
  await random(stage, onModel);
}
