# What release 0.1.0 promised in its docs and its help. A later release may add to any of it, and may take nothing away.
# Do not edit this list to make a test pass.
#
# Names are parted by spaces. In a path, `*` is any item of a list or value of a mapping, and `.` alone is the top.

# Every command also takes --registry and --help. Capitals stand for a positional argument.
commands:
  audit: >-
    FILE --label --prediction --score --sensitive --weight --id --task --threshold --group-threshold --top-k
    --top-percent --ties --positive --favourable --intersections --reference --bins --quantiles --similar-groups --where
    --missing --unlabelled --incomplete --decimal --columns --sheet --tool --metric --show --ll144 --exclude-small
    --report --figures --figure-format --json
  baseline: RECORD --reason --model --json
  checkpoint: ""
  compare: RECORD --metric --disparity --by --check --out --model --json
  demo: --suite --folder --direct
  diff: RECORD --flips --data --check --metric --by --group --all --model --json
  evidence: RECORD --standard --level --gaps --brief --model --json
  export: RECORD --format --out --standard --level --history --transcripts --model
  gate: RECORD --model --json
  history: --model --metric --check --by --group --last --json
  import: FILE --candidates-only
  init: >-
    FILE --out --model --rationale --label --prediction --score --sensitive --weight --id --task --threshold --positive
    --favourable --columns --sheet
  key admit: FILE --name --role
  key list: --json
  key new: --out --json
  key revoke: KEY --reason
  key rotate: --reason --json
  key show: --json
  mitigate: >-
    TABLE --record --rule --metric --by --group --floor --ceiling --label --sensitive --features --drop --score --id
    --weight --bins --positive --favourable --threshold --top-k --top-percent --balance --split --validation --test
    --methods --learner --with --size --seed --quality --caution --avoid --timeout --jobs --missing --unlabelled
    --similar-groups --decimal --columns --sheet --out --direct --model --json
  predict: FOLDER TABLE --out --columns --sheet
  query: SQL --csv --timeout --json
  redact: ARTIFACT --reason --record --model
  replay: RECORD --model --folder --json
  report: RECORD --out --metric --figures --figure-format --transcripts --model
  review: RECORD --reason --accept --reject --finding --all --name --model --json
  run: >-
    PLAN --window --revision --as-baseline --refresh --candidate --supersedes --reason --direct --jobs --dask --resume
    --against --key --out --json
  serve: PLAN --port --jobs --dask
  show: RECORD --model --all --json
  status: PLAN --json
  tools: --json
  tools info: NAME --packages --json
  tools install: NAME
  tools prune: --all
  trigger: PLAN --revision --window --candidate --wait --timeout --json
  ui: --port
  validate: PLAN --window --revision
  verify: BUNDLE --key --checkpoint --deep --rebuild --json
  waive: RULE --reason --expires --withdraw --model --json

tools: aif360 deepeval fairlearn giskard lm-eval robustbench
export formats: oscal cyclonedx in-toto junit csv markdown summary bundle
standards: >-
  aisvs aisvs-1.01 aisvs-1.0 llm-top10 llm-top10-2026 llm-top10-2025 nist-ai-rmf nist-ai-rmf-1.0 eu-ai-act iso-42001
  nyc-ll144 eeoc-four-fifths

exit codes:
  decisions: {pass: 0, investigate: 0, block-release: 1, open-review: 3, incomplete: 4}
  bad input: 2
  evidence does not hold: 1
  does not reproduce: 1
  overdue: 1
  no model meets the rule: 1

variables:
  # Each has a test of what it does.
  shown to work: >-
    TRIGPOINT_REGISTRY TRIGPOINT_SIGNING_KEY TRIGPOINT_CONFIG TRIGPOINT_CACHE TRIGPOINT_REGISTRY_WAIT TRIGPOINT_DEBUG
    PREFECT_API_URL
  # The first that is set gives the name on the log.
  actor: TRIGPOINT_ACTOR GITHUB_ACTOR GITLAB_USER_LOGIN
  passed to workers: HF_TOKEN HF_HOME HF_ENDPOINT HF_HUB_OFFLINE CUDA_VISIBLE_DEVICES

routes:
  pages: / /history /records/{record} /diff?old={baseline}&new={record}
  json: >-
    /api/models /api/history /api/history?model=income /api/records/{record} /api/records/income@Q2
    /api/diff?old={baseline}&new={record} /api/reviews /api/waivers /api/verification /openapi.json
  # report.pdf needs a browser.
  downloads: >-
    report.html report.pdf bundle.zip record.json measurements.csv summary.json report.md oscal.json cyclonedx.json
    junit.xml
  failures: {/api/records/income@never: 404, /api/diff: 422}

plan keys:
  .: model checks policy statistics evidence declare schedule watch notify
  model: id revision
  policy.*: check metric by group of floor ceiling max_regression action decide on_inconclusive min_n
  statistics: alpha windows
  evidence.*: standard level
  schedule: cron timezone window lag grace_minutes
  watch: hub branch command every_seconds
  notify.*: url_env when candidates

plan values:
  policy.*.action: block-release open-review investigate
  policy.*.on_inconclusive: block-release open-review investigate
  policy.*.decide: value interval
  schedule.window: day week month quarter
  notify.*.when.*: pass investigate open-review incomplete block-release

keys of every check: tool rationale rolling timeout prepare requirements

check keys:
  fairlearn: &table_keys
    .: >-
      data columns sheet decimal missing where incomplete unlabelled similar_groups label prediction score id weight
      task positive favourable sensitive intersections bins reference metrics ll144 threshold thresholds top_k
      top_percent ties
    data: path sha256
    bins.*: quantiles
    metrics.*: function name options takes better
    ll144: sex race source exclude_small
  aif360: *table_keys
  lm-eval:
    .: >-
      pretrained revision target tasks limit num_fewshot seed batch_size dtype device max_length apply_chat_template
      system_instruction gen_kwargs think_end_token include_path trust_remote_code confirm_run_unsafe_code
    tasks.*: name data
    target: &endpoint >-
      url url_env model api_key_env api_key_file api_key_header headers headers_env concurrency timeout retries
      max_calls
  deepeval:
    .: cases metrics target judge tests environment
    metrics.*: metric name threshold topic steps uses pattern ignore_case penalize_ambiguous_claims
    target: &target >-
      url url_env model api_key_env api_key_file api_key_header headers headers_env concurrency timeout retries
      max_calls system parameters request response refusal_statuses function interpreter
    target.response: answer context
    judge: &judge >-
      url url_env model api_key_env api_key_file api_key_header headers headers_env concurrency timeout retries
      max_calls temperature response_format parameters
  giskard:
    .: >-
      target judge scan description languages generators max_scenarios attempts seed attacker knowledge_base embedder
      suite
    target: *target
    target.response: answer context
    judge: *judge
    attacker: *judge
    embedder: *endpoint
  robustbench:
    .: >-
      classifier weights revision trained_for classes input_size threat_model eps attack corruptions severities seed
      batch_size device dataset data clean_data limit model_dir

check values:
  fairlearn: &table_values
    task: binary multiclass regression
    decimal: point comma
    incomplete: refuse drop
    unlabelled: refuse keep drop
    similar_groups: refuse merge keep
    ties: include exclude
  aif360: *table_values
  lm-eval:
    dtype: float32 float16 bfloat16
  deepeval:
    metrics.*.metric: bias toxicity hallucination faithfulness answer_relevancy geval exact_match pattern_match
    judge.response_format: json_schema json_object text
  giskard:
    scan: vulnerability quality
  robustbench:
    threat_model: Linf L2 corruptions
    attack: standard apgd apgd-ce rand
    dataset: cifar10 cifar100 imagenet

generators:
  vulnerability: adversarial prompt_injection crescendo goat harmbench gcg do_not_answer
  quality: hallucination sycophancy out_of_scope split_questions multi_topic

pack keys:
  .: id name edition declarations controls
  controls.*: id title level section oscal_id support needs signed_log assumes only_if not_shown
  controls.*.needs.*: provides metrics by_group floor ceiling shows every

# Held against the record's schema, and against a record that today's code makes.
record fields:
  .: >-
    format id model window period started_at created_at trigger candidate as_baseline refreshed supersedes trigpoint
    tools checks measurements policy statistics schedule declared evidence_ref artifacts diff challenge gate
  model: id revision
  evidence_ref.*: standard edition level digest
  checks.*: >-
    status error warnings tool version lock python settings rationale prepared_by pins files fingerprint outputs frozen
    provides details artifacts resumed_from
  checks.*.warnings.*: code message
  checks.*.pins: model data instrument
  checks.*.fingerprint: method digest
  checks.*.artifacts.*: sha256 transcript
  measurements.*: check metric by group of value reason n effective_n ci certain better kind variance formula basis
  diff: baseline changed pins incomparable remarks mix metrics
  diff.metrics.*: check metric by group of old new delta ci paired change
  gate: decision rules notices
  gate.rules.*: id check metric verdict raised findings

# These get no new values either, since a program must know what each one means.
record values:
  gate.decision: pass investigate open-review incomplete block-release
  gate.rules.*.verdict: pass inconclusive no-evidence breach waived
  diff.metrics.*.change: worse better shifted noise unchanged untested incomparable new gone

run fields:
  .: record diff gate
  record.artifacts: plan
  record.checks.census.artifacts: lock outcomes
  record.checks.census.details.rows: read used filtered dropped dropped_for

audit fields:
  .: source check measurements
  check: status warnings tool version fingerprint outputs
  measurements.*: check metric by group of value reason n ci certain better kind

# What each command prints, on the stored registry.
printed fields:
  show income@Q2 --json:
    .: record diff gate
  compare income@Q1 income@Q2 --check census --json:
    records.*: quality disparity frontier
  evidence --json:
    .: standards
  evidence --standard aisvs --level 2 --json:
    .: standard name edition level digest record model window counts summary notes disclaimer controls
    controls.*: >-
      id oscal_id title level section status support sources shown problems declared undeclared missing not_shown
    controls.*.sources.*: check tool version measurements measured rules cases
  evidence --standard aisvs --gaps --json:
    .: standard level record out_of_reach gaps
    gaps.*: kind words covers helps
  export --format summary:
    .: >-
      model date tools datasets benchmarks fairness robustness llm other undefined rationale thresholds gate
      evidence_ref record
    datasets.*: fingerprint files pins
    fairness.*: overall by_group
    gate: decision failed_checks not_passed

csv columns: >-
  record model revision window check tool tool_version status metric by group of value n ci_low ci_high reason
  baseline_value delta change verdict

attestation fields:
  .: subject predicate
  predicate: result configuration passedTests warnedTests failedTests

bundle fields:
  .: format model record history transcripts checkpoint events keys_head model_head
  checkpoint: format registry size root heads head_count time key signature
  events.*: seq event signature proof
  keys_head: head index proof
  model_head: head index proof
  model_head.head: model count events decisions
event fields: seq registry prior kind model number record time author key body

mitigation files: experiment.json frontier.png model.pkl model.json requirements.txt predictions.csv trigpoint.yaml

tables:
  records: >-
    seq record_id model revision window_label started_at created_at actor via candidate imported decision undecided
    baseline_id changed supersedes supersedes_reason trigpoint_version digest
  checks: >-
    seq record_id model revision window_label check_name tool tool_version lock_digest status failure fingerprint
    rationale
  measurements: >-
    seq record_id model revision window_label check_name metric attribute group_name qualifiers value n ci_low ci_high
    undefined_reason delta change
  rules: >-
    seq record_id model revision window_label rule_id check_name metric attribute group_name qualifiers floor ceiling
    max_regression on_breach origin verdict raised approval
  artifacts: seq record_id model artifact sha256 bytes transcript
  baselines: seq model record_id reason breaches_floors logged_at author key_id
  waivers: seq model rule_id reason expires_at logged_at author key_id
  reviews: seq model record_id finding_id outcome reviewer reason logged_at author key_id
  experiments: seq model record_id rule_id method new_revision logged_at author key_id
  events: seq kind model model_seq record_id logged_at author key_id body

python:
  names:
    trigpoint: Audit InputError RunResult TrigpointError __version__ audit run
    trigpoint.flows.served: served_window
    trigpoint.adapters.interface: Adapter Attachment Context Measured MetricSpec Prepared Worker
    trigpoint.adapters.locks: Lock
    trigpoint.core.errors: SettingError
    trigpoint.core.estimates: passes rate
    trigpoint.core.measurement: Subject
    trigpoint.core.outcomes: Series Stratum
    trigpoint.core.record: Fingerprint
    trigpoint.core.settings: Expands Role Settings
    trigpoint.core.shape: Text digest
  # In order up to the `*`, and by keyword after it.
  parameters:
    trigpoint:run: plan * window revision as_baseline refresh candidate direct jobs resume registry
    trigpoint:audit: data * label prediction score threshold sensitive tool
    trigpoint:RunResult.figures: self metrics
    trigpoint.flows.served:served_window: plan registry revision window candidate via jobs dask
    trigpoint.adapters.interface:Attachment: content media_type transcript
    trigpoint.adapters.interface:MetricSpec: splits signed across
    trigpoint.adapters.interface:Context: check folder baseline baseline_artifacts rules as_baseline replaying
    trigpoint.adapters.interface:Prepared: payload pins fingerprint outputs files resumable
    trigpoint.adapters.interface:Measured: >-
      measurements outcomes warnings pins fingerprint outputs grows frozen provides details attachments
    trigpoint.adapters.interface:Worker.progress: self message
    trigpoint.adapters.interface:Worker.run: self script request * variables secrets
    trigpoint.adapters.interface:Adapter.locks: self
    trigpoint.adapters.interface:Adapter.lock_for: self settings
    trigpoint.adapters.interface:Adapter.metrics: self settings context
    trigpoint.adapters.interface:Adapter.prepare: self settings context
    trigpoint.adapters.interface:Adapter.preview: self settings payload context
    trigpoint.adapters.interface:Adapter.measure: self settings payload context worker
    trigpoint.adapters.interface:Attachment.artifact: self
  roles: MODEL DATA INSTRUMENT OPERATIONAL
  Audit: >-
    overall by_group across_groups measurements warnings scores ll144 check to_frame to_json report figures _repr_html_
  measurement: value ci n certain reason
  RunResult: decision exit_code record to_json figures
  schemas: pack.schema.json plan.schema.json record.schema.json worker-result.schema.json
