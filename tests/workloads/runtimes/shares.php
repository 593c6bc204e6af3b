<?php
// Spends 20%, 30% and 50% of its CPU time in three functions: shares.php SECONDS [wait]. The last is called from C.
function now() {
    $used = getrusage();
    return $used["ru_utime.tv_sec"] + $used["ru_stime.tv_sec"] + ($used["ru_utime.tv_usec"] + $used["ru_stime.tv_usec"]) / 1e6;
}

function burn($seconds) {
    for ($end = now() + $seconds; now() < $end;)
        for ($i = 0; $i < 200; $i++) md5("text $i"); // the hot line
}

function small($unit) { burn(2 * $unit); }

class Shape {
    function medium($unit) { burn(3 * $unit); }
}

function large($unit) { burn(5 * $unit); }

echo "ready\n";
if ($argc > 2) fgets(STDIN);
$unit = $argv[1] / 100;
for ($round = 0; $round < 10; $round++) {
    small($unit);
    (new Shape)->medium($unit);
    array_map("large", [$unit]);
}
