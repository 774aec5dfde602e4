defaults:
  - scriptconfig
  - /mephisto/blueprint: cdg_parlai_study
  - /mephisto/provider: mock
  - _self_
  - conf: ???

mephisto:
  log_level: error
  blueprint:
    block_qualification: ${mephisto.task.task_name}_block
  task:
    task_description: Read a chatbot's replies, and answer a few questions about each.
    task_tags: chat,conversation,rating
    no_submission_patience: 2678400 # a month: a lab's raters come when they can
    assignment_duration_in_seconds: 3600 # an open page that is not touched for so long is freed
    maximum_units_per_worker: 0 # pages for one rater; 0 sets no limit
    max_num_concurrent_units: 100 # HITs on offer at a time

completion_code: ""
absence_seconds: 20 # the page of a rater who is out of reach for so long is freed
closing_seconds: 60 # a finished study stays open so long, for a reload of the thanks
