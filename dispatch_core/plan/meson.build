core_sources += files(
  'chains.c',
  'copy.c',
  'flatbuffer.c',
  'graph_reader.c',
  'layout.c',
  'order.c',
  'plan.c',
  'plan_reader.c',
  'run.c',
  'session.c',
  'slots.c',
)
