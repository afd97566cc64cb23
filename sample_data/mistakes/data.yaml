names:
  0: orange
  1: lemon
  2: lime
  3: grapefruit
  4: wine glass
  5: bottle
  6: table
  7: beanbag
  8: loudspeaker
  9: drum
  10: coffee grinder
  11: dog
  12: saucer
  13: spoon
  14: cup
  15: bee
  16: flower
  17: flag
  18: helmet
  19: person
  20: rocket
  21: fig
  22: bowl
  23: tower
  24: coin
train: images/train
val: images/val
