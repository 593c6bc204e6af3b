// Spins in each kind of function, in a module.
import crypto from "crypto";
import { Worker, isMainThread } from "worker_threads";

function spin() {
  let x = 0;
  for (let i = 0; i < 5e6; i++) x = (Math.imul(x, 31) + i) | 0;
  return x;
}

function deep(levels) { return levels ? deep(levels - 1) + 1 : spin(); }
function inWorker() { spin(); }

class Café {
  constructor() { spin(); }
  async 計算() { await 0; spin(); }
}

if (isMainThread) {
  new Worker(new URL(import.meta.url));
  await new Café().計算();
  [1].map(() => spin());
  deep(20);
  crypto.pbkdf2Sync("word", "salt", 20000, 32, "sha256");
} else {
  inWorker();
}
