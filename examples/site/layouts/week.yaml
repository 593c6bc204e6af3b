about: Cost by library, and what got worse since the recording that --baseline names
title: The week in performance
limit: 10
sections:
  - { title: Cost by library, group_by: dso }
  - { title: Regressions, group_by: sym, baseline: true, filter: change > 0 }
