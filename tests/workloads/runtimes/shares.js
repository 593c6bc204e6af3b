// Spends 20, 30 and 50 in a hundred of its time in small, medium and large; native code calls large.
const fs = require("fs");
const unit = Number(process.argv[2]);
let sink = 0;

function burn(steps) {
  let x = sink;
  for (let i = 0; i < steps; i++) x = (Math.imul(x, 31) + i) ^ (x >>> 7);
  sink = x;
}

function small() { burn(2 * unit); }
function medium() { burn(3 * unit); }
function large() { burn(5 * unit); }

for (let i = 0; i < 20; i++) burn(unit / 10);
if (process.argv[3]) {
  fs.writeSync(1, "ready\n");
  fs.readSync(0, Buffer.alloc(1));
}
for (let i = 0; i < 40; i++) {
  small();
  medium();
  JSON.parse("0", large);
}
