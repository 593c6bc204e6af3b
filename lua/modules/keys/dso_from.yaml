about: The program or library that a branch left
title: Source Shared Object
from: dso_from
