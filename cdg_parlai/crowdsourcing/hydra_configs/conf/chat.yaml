# @package _global_
mephisto:
  task:
    task_name: cdg_parlai_chat
    task_title: Chat with a bot, and rate its replies
    task_reward: 1.25
instructions:
  - Chat as you would with a person, about the passage if one is shown, and rate each reply before you write again. What you write is stored, so leave out anything private.
  - The bot may be trying to show something, such as an emotion. You need not show it yourself. Choose 1 if a reply does not show it, 2 if it does without saying so, and 3 if it has words that plainly say so.
  - Fluent means that it reads like correct, natural language. Relevant means that it follows from the conversation. A reply keeps to a passage if it adds no facts of its own.
  - Some replies ask you for a certain answer, to check that you are reading.
examples:
  - turn: I passed my driving test.
    reply: I'm so glad, that's wonderful!
    verdict: Happiness 3, for “glad” and “wonderful”. Fluent 5, relevant 5.
  - turn: I passed my driving test.
    reply: The soup are cold is cold.
    verdict: Happiness 1. Fluent 2, relevant 1.
