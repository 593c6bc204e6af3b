about: kernel or user
title: Mode
from: mode
