about: Cost by area of the code
title: Cost by area
group_by: [area]
columns:
  - overhead
  - samples
  - { name: per_hit, title: Per hit, formula: period / samples }
order_by: -overhead
totals: true
