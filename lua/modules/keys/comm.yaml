about: The thread's name when it was sampled
title: Command
from: comm
