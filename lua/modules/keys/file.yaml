about: The recording
title: File
from: recording
field: file
