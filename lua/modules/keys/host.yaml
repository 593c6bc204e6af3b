about: The machine
title: Host
from: recording
field: host
