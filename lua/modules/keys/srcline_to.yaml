about: The source line that a branch reached
title: Target Source:Line
from: srcline_to
