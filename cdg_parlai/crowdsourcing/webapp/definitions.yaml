# What raters are told about each value. The words are model-written.
act:
  inform:
    meaning: The speaker tells the listener something, such as a fact or an opinion.
    example: The last train leaves at eleven.
  question:
    meaning: The speaker asks for something that they want to know.
    example: When does the last train leave?
  directive:
    meaning: The speaker tries to get the listener to do something, by a request, an order or a suggestion.
    example: Please call me when you get there.
  commissive:
    meaning: The speaker says what they will or will not do. They promise, or they accept or turn down a request or an offer.
    example: All right, I'll pick you up at six.
emotion:
  anger:
    meaning: The speaker is annoyed or furious.
    example: You're late again, and I've had enough!
  disgust:
    meaning: The speaker finds something revolting, or strongly dislikes it.
    example: Ugh, this milk smells foul.
  fear:
    meaning: The speaker is afraid or worried.
    example: What if the brakes fail? I'm scared.
  happiness:
    meaning: The speaker is pleased or cheerful.
    example: What a lovely day we've had!
  sadness:
    meaning: The speaker is unhappy, sorry or disappointed.
    example: I miss her so much.
  surprise:
    meaning: The speaker did not expect what has happened, be it good or bad.
    example: No way! You sold the house?
persona:
  any:
    meaning: These sentences describe the speaker. A reply shows the persona if it draws on one of them and goes against none.
    example: I was out on the slopes all weekend. (from someone who skis)
