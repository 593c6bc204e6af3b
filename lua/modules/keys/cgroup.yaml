about: The cgroup's path
title: Cgroup
from: cgroup
