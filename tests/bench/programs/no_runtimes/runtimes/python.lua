-- Hides the shipped module, so that Python has only native frames.
return require("xperf").runtime { exports = "_PyRuntime", describe = function() end }
