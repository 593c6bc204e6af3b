about: The thread's id
title: Tid
from: thread
field: tid
format: id
