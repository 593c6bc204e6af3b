return require("xperf.formats.present")
