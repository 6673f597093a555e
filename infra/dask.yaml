# Dask settings for the workers of a cluster that bowdist uses through --scheduler:
#
#     DASK_CONFIG=infra/dask.yaml dask worker ADDRESS --nworkers CORES --nthreads 1
#
# The local cluster has them too, and its modules give the reasons.
distributed:
  nanny:
    pre-spawn-environ:
      NUMBA_NUM_THREADS: 1
      OPENCV_FOR_THREADS_NUM: 1
      MALLOC_TRIM_THRESHOLD_: 268435456
      MALLOC_MMAP_MAX_: 0
      MALLOC_ARENA_MAX: 1
