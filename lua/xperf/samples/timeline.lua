return require("xperf.stacks.timeline")
