about: The cycles since the branch before
title: Basic Block Cycles
from: branch_cycles
format: id
