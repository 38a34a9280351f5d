# `trilha serve` creates the same deployments, for its workspace and with the [schedule] of trilha.toml.
# `prefect deploy --all` works too: then give the worker TRILHA_WORKSPACE, as an absolute path.
name: trilha
prefect-version: 3.10.0
build: null
push: null
pull: null

deployments:
  - name: nightly
    description: Every pipeline, then one release.
    entrypoint: &entrypoint flows.deployments.nightly
    work_pool: &pool
      name: trilha
    schedules:
      - cron: "0 2 * * *"
        timezone: America/Sao_Paulo

  - name: exams
    description: Only ENEM years, schools' tests and practice. Other datasets stay as they are.
    entrypoint: *entrypoint
    work_pool: *pool
    parameters:
      pipelines: [exams]

  - name: conditions
    description: Only labelled texts and students' texts. Other datasets stay as they are.
    entrypoint: *entrypoint
    work_pool: *pool
    parameters:
      pipelines: [conditions]

  - name: institutions
    description: Only studies of institutions. Other datasets stay as they are.
    entrypoint: *entrypoint
    work_pool: *pool
    parameters:
      pipelines: [institutions]
