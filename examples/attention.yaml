# yaml-language-server: $schema=../schemas/recipe.json
extends: small
model:
  type: custom/attention
  settings: { blocks: 1, heads: 2 }
