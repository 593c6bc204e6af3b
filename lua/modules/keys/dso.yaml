about: The program or library that was sampled
title: Shared Object
from: dso
