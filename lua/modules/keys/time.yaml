about: A slice of the recording's clock, in seconds; time=10ms sets its length
title: Time
from: clock
argument: 100ms
format: number
digits: 6
