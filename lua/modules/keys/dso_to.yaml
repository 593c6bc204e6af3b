about: The program or library that a branch reached
title: Target Shared Object
from: dso_to
