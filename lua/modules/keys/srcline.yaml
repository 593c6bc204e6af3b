about: The source line that was sampled
title: Source:Line
from: srcline
