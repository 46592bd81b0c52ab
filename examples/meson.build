project('splice-example', 'c')

executable('run_model', 'run_model.c', dependencies: dependency('splice'))
executable('generate', 'generate.c', dependencies: dependency('splice'))
executable('camera', 'camera.c', dependencies: dependency('splice'))
