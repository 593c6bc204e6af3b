about: The time since the recording began, in slices; slice=10ms sets their length
title: Slice
from: time
argument: 100ms
format: duration
