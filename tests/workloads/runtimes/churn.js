// Makes, runs and drops functions. Each is named for its caller, so a stale name stands out.
function make(name) {
  // eslint-disable-next-line no-new-func -- making code is the point
  return new Function(`return function ${name}() { const all = []; while (all.length < 400) all.push({}); }`)();
}

function even(i) { make(`even_${i}`)(); }
function odd(i) { make(`odd_${i}`)(); }

for (let i = 0; i < process.argv[2]; i++) (Math.random() < 0.5 ? even : odd)(i);
