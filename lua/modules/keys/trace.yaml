about: A tracepoint's text
title: Trace output
from: trace
