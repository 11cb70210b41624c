"""Every number that ranking uses. docs/search.md explains the signals, and docs/figures.md how they were tuned."""

import math

from memkraft.markdown import structure


class Weights:
    # BM25, over whole files and then over passages.
    saturation = 1.2  # the usual k1
    by_length = 0.6  # below the usual b, since a long note is often long because it knows more
    date = 10.0  # about two rare words: a named day narrows as much as they do
    date_slack_days = 7  # people write about something up to a week after it
    mentioned_date = 0.5  # times `date`, for a passage that speaks of the day and was written on another
    mentioned_days = 40  # a longer period that a passage speaks of says little about one day

    # How many files have their passages scored.
    first_files = 20
    further_files = 16
    hits_between_files = 12
    withheld_among = 100  # one stray word in common is no match worth a hint

    # What each signal adds to a passage, relative to its own words.
    file = 1.5  # the topic of the whole note is the strongest evidence
    name = 0.8  # a title or tag was chosen to describe the note
    name_holds_query = 3.0  # times `name`: the query is probably asking for that note
    name_is_query = 6.0  # times `name`: it certainly is
    heading = 0.5  # a heading applies to all that is under it
    phrase = 0.3  # words in the query's order are more likely meant together
    sentence = 1.5  # a long query restates one sentence
    label = 3.0  # `owner:` or a speaker's name, when the query has it
    next_passage = 0.4  # an answer follows what it answers
    second_next_passage = 0.28  # and fades with distance
    previous_passage = 0.3  # a reply names the topic of what came before
    answer = 0.3  # added to `next_passage` after a question
    long_query_terms = 14  # from here on a query counts as long

    # What scales the sum.
    heading_factor = 0.7  # a heading names a topic and seldom answers
    reference_factor = 0.4  # an embed or link definition points elsewhere
    question_factor = 0.9  # a question is not its own answer
    speaker_factor = 1.5  # the query asks what this person said
    fits_question_factor = 1.2  # it gives a time or a reason, and the query asks when or why
    crowding = 0.05  # each further passage of a file counts less, so that one file does not fill the page
    recall_tier_factor = 0.95  # tiers break near ties, and never hide a better match
    archival_tier_factor = 0.88  # likewise

    sidelined_factor = 0.25  # a template or a retired note has the words, and is not the answer

    # When the newer of two memories goes first.
    near_equal = 0.97  # its score is at least this share of the older one's
    near_equal_wording = 0.8  # or this share, where the two are worded alike
    same_wording = 0.6  # the share of their words in common that counts as alike

    shared_topic = 0.15  # of the shorter one's telling words, for a memory to be named beside a new one

    # With an embedding model. Nearness runs from 0 for unrelated texts to 1 for the same.
    blended_by_words = 24  # two strides of the ranking by words
    blended_by_meaning = 40  # by sign bits, these hold nearly all that an exact search would put first
    words_in_statement = 0.25  # the share of the score that words decide, in a note of one sentence
    words_in_long_note = 0.85  # and in a long one
    long_note_terms = 150  # from here on a note counts as long
    least_nearness = 0.2  # for a passage with no word of the query
    convincing_nearness = 0.4  # below this, even the nearest passage does not get meaning's full share

    # What is added to a prompt unasked.
    weakest_in_prompt = 0.25  # of the best hit's score, in the block for an agent
    clear_coverage = 0.45  # nearly half of what the prompt says
    clear_least_words = 1.0  # one whole word, and not a vague one
    clear_learned_words = 2.0  # a model learns many memories, and gives each many keywords
    clear_shared_words = 3.0  # for a long prompt, of which no memory covers half
    clear_share = 0.3  # of the prompt or the passage, since a long passage has three words of most prompts
    everyday_word = 0.3  # `file` or `check` says little about the topic
    clear_nearness = 0.45  # where models agree that two texts are about one thing
    clear_window = 20  # a long prompt must have those words within so many terms, and not here and there
    quote_question = 0.8  # the closeness from which earlier talk is quoted to a question, which asks for knowledge
    quote_request = 1.5  # and to any other prompt
    quote_in_the_middle = 2.6  # of a piece of work, unless the prompt asks about the past
    quote_among = 3  # the best matches, of which one must be so close
    quote_close = 2  # and so many are quoted
    quote_later = 3  # exchanges that go on with the best one's matter
    quote_weakest_line = 3.0  # how far below the best line one may be
    quote_characters = 0.45  # a pair of characters, as a share of a word
    quote_kana = 0.1
    rare_holders = 3  # a word in so few exchanges ties them together
    quote_two_words = 1.5  # a question of two telling words needs both, and rare
    quote_weak_word = 0.4  # an everyday word, or a stand-in
    quote_short_prompt = 8  # a prompt of more terms needs more, by the root of its length
    quote_second = 0.6  # of that closeness, for a second exchange

    # Which exchanges are read. `talk/recall/odds.py` weighs their lines.
    exchanges_read = 20  # for a recall or a hook
    room_for_an_exchange = 50  # a block reads one for so many quarter tokens
    most_exchanges_read = 75
    # Steps from a match, each with the share of its score that goes there.
    neighbours_in_talk = ((0, 0.0), (1, 0.5), (2, 0.35), (3, 0.2), (-1, 0.35), (-2, 0.2))
    second_query_from = 3  # the best exchanges, whose rare words lead to others on the same matter
    second_query_terms = 12
    second_query_share = 0.02  # of all exchanges, for a word to be rare
    second_query_holders = 6  # or so many, in a short chat
    follow_ups = 3  # so many exchanges may go on with a matter, and not name it
    named_in_talk = 3.0  # added to a score, where someone whom the query names speaks
    day_in_talk = 4.0  # and on a day that it names
    days_too_early = 3  # people speak of a thing after it, more than before
    weakest_line = 7.5  # how far below the best line one may be, and still be shown in a block
    line_length = 1.3  # times the logarithm of a line's length, which its worth must make up for
    line_length_in_block = 1.0  # there each line also costs a speaker, and often a date
    line_overhead = 15  # its speaker and its share of a date line
    own_question_among = 5  # the best matches, among which the message that is being answered is looked for
    everyday_in_talk = 0.7  # talk with a coding agent is full of `file` and `check`
    related_in_talk = 0.6  # hours of talk hold some neighbour of most words
    matter_lines = 12  # an exchange's best lines say what its matter is
    same_matter = 0.25  # the cosine of their words from which two exchanges have one matter
    matter_asked = 0.18  # added to that cosine, if both have all of the query
    matter_nearby = 0.1  # and if one is among the follow-ups of the other
    later_looked_at = 5  # beyond those that are shown
    later_score = 0.7  # of the best score, for the last word on one of the best two to take a weaker match's place

    room_for_a_hit = 800  # in quarter tokens: a recall of five spends about 1,000 tokens

    # Where talk stands among knowledge. These go by coverage: the share of the question that a passage answers.
    kept_for_knowledge = 5  # a recall's default size; talk passes these only by beating them all
    talk_leading = 2  # and then leaves most of the five to them
    talk_looked_at = 8  # the best turn by score is not always the one that covers most
    talk_margin = 0.15  # an equally good memory comes first
    talk_least_coverage = 0.6  # hours of talk hold most single words by chance

    # What a query term weighs that says little, or that the user did not type.
    vague_word = 0.3  # `thing`, `get`, or a word of the query's period
    word_fragment = 0.5  # a single ideograph, or the ending of a Korean word
    typo_odds = 5  # how much commoner a word must be to be taken for what a known word meant
    correction = 0.8  # for a word that no file has
    also_correction = 0.25  # for a word that some file does have
    other_form = 0.85  # the same word with another ending, in a language that has no stemmer here
    word_part = 0.5  # half of an identifier
    nearest_word = 0.76  # a short form, such as `db` for `database`, at the top of the table of related words
    farthest_word = 0.2  # and its farthest
    plenty_of_matches = 100  # a word in this many files needs no stand-ins
    plenty_in_talk = 80  # nor one in this many exchanges
    few_matches = 3  # an English word in so few files may be another language's, with its endings
    related_postings = 600  # read for all stand-ins together, which bounds their cost
    related_note_terms = 150  # longer notes have some neighbour of most words, so those count less
    related_alone = 0.2  # the share of the query that stand-ins must cover where no word itself is there

    def of_nearness(self, nearness: int) -> float:
        """The worth of a neighbour in the table of related words, where 9 marks a short form."""
        return self.farthest_word + (self.nearest_word - self.farthest_word) * nearness / 9

    def of_role(self, role: str) -> float:
        if role.isdigit():
            return self.heading_factor
        return self.reference_factor if role == structure.REFERENCE else 1.0

    def of_tier(self, tier: str) -> float:
        return 1.0 if tier == "core" else self.recall_tier_factor if tier == "recall" else self.archival_tier_factor


WEIGHTS = Weights()


def rarity(holders: float, among: float) -> float:
    """BM25's inverse document frequency."""
    return math.log(1 + (max(among - holders, 0) + 0.5) / (holders + 0.5))


def saturated(count: int, relative_length: float) -> float:
    """BM25's worth of `count` occurrences, in a text of that length beside the average."""
    damping = WEIGHTS.saturation * (1 - WEIGHTS.by_length + WEIGHTS.by_length * relative_length)
    return count * (WEIGHTS.saturation + 1) / (count + damping)
