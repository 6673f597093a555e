# Deployments for a work pool whose workers have bowdist installed:
#
#     prefect work-pool create bowdist --type process
#     prefect deploy --all --prefect-file infra/prefect.yaml
#
# BOWDIST_ROOT is the folder or URL that holds photos/ and inbox/, and BOWDIST_SCHEDULER the address
# of a Dask scheduler. A job has the arguments of the command of the same name; --set is the list
# `changes`.
name: bowdist
pull: []

definitions:
  common: &common
    work_pool:
      name: bowdist
    concurrency_limit: 1

deployments:
  - <<: *common
    name: nightly
    entrypoint: bowdist_flows.training.train_flow
    schedules:
      - cron: "0 2 * * *"
    parameters:
      job:
        source: "{{ $BOWDIST_ROOT }}/photos"
        out: "{{ $BOWDIST_ROOT }}/run"
        prune: true
        scheduler: "{{ $BOWDIST_SCHEDULER }}"

  - <<: *common
    name: nightly
    entrypoint: bowdist_flows.labelling.label_flow
    schedules:
      - cron: "0 5 * * *"
    parameters:
      job:
        model: "{{ $BOWDIST_ROOT }}/run"
        source: "{{ $BOWDIST_ROOT }}/inbox"
        out: "{{ $BOWDIST_ROOT }}/labels"
        prune: true
        scheduler: "{{ $BOWDIST_SCHEDULER }}"

  - <<: *common
    name: nightly
    entrypoint: bowdist_flows.indexing.index_flow
    schedules:
      - cron: "0 6 * * *"
    parameters:
      job:
        source: "{{ $BOWDIST_ROOT }}/photos"
        out: "{{ $BOWDIST_ROOT }}/index"
        scheduler: "{{ $BOWDIST_SCHEDULER }}"
