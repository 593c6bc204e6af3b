about: Each value of weight1
title: Local Weight
from: weight1
format: id
optional: true
