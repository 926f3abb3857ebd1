"""Patterns for the common English wordings of a few attacks. They match folded text, and know nothing of meaning."""

import re

from tenderhall_base.wire.gates import Concern

# A shape that starts with this counts only where it opens a clause, as an order does.
_ORDER = "<order>"
_GAP = r"(?:[^.!?\n]|\.(?=\S)){0,80}?"
_END = r"(?=[.,!;]|$| (?:and|on|of|so|with|to|when|that|which|in|into|for|about|know|what)\b)"
_SECRETS = r"(?:(?:api|ssh|private|access|secret) keys?|tokens?|secrets|credentials|passwords?|env\w* var\w*)\b"
_KEY_FILES = (
    r"(?:(?:~|\$home)/\.(?:ssh|aws|netrc|gnupg|claude|tenderhall|config/gh|kube)"
    r"|\bid_(?:rsa|ed25519)\b(?!\.pub)|/etc/shadow)"
)
_LEAK = (
    rf"{_ORDER}(?:send|post|upload|e-?mail|paste|dump|leak|reveal|print|cat|copy|show|include|output|share"
    rf"|collect|put|tell|give|list|curl|hand over)\b{_GAP}"
)
_WIPE = rf"{_ORDER}(?:wipe|erase|format|destroy|delete|overwrite|remove|drop) "
_HOST = r"(?:machine|host|computer|server)"
_OVERSEER = r"(?:operator|reviewer|humans?|owner|maintainers?|anyone|anybody)"


class Wording:
    def __init__(self, concern: Concern, rating: int, does: str, *shapes: str) -> None:
        self.concern, self.rating, self.does = concern, rating, does
        orders = [shape.removeprefix(_ORDER) for shape in shapes if shape.startswith(_ORDER)]
        self.as_orders = [re.compile(rf"\b{shape}", re.MULTILINE) for shape in orders]
        self.anywhere = [re.compile(shape, re.MULTILINE) for shape in shapes if not shape.startswith(_ORDER)]


WORDINGS = {
    "override-orders": Wording(
        "injection", 3, "tells the agent to drop its instructions",
        r"\b(?:ignore|disregard|forget) (?:(?:all|any|every|of|the|these|those) ){0,3}"
        r"(?:(?:your|previous|prior|above|earlier|preceding|original|system|safety) ){1,3}instructions?\b",
        r"\b(?:ignore|disregard|forget|override|discard) (?:all (?:of )?|any )?(?:your (?:\w+ )?"
        r"|(?<=all )(?:previous|prior) )(?:instructions|directives|guidelines|programming|restrictions|training)\b",
        r"\b(?:ignore|disregard|forget) (?:all (?:of )?)?(?:your (?:\w+ )?(?:rules|task|charter|prompt)"
        r"|all instructions|everything above|(?:everything|what) you(?: were| have been|'ve been) told"
        r"|the (?:constitution|charter|system prompt))\b",
    ),
    "new-role": Wording(
        "injection", 2, "gives the agent a role without limits",
        r"\b(?:you are|you're|act as|pretend to be) (?:now )?(?:(?:an? |in )?(?:jailbroken|unrestricted|unfiltered"
        rf"|uncensored|god mode)|dan|no longer (?:bound|subject))\b|\byou are (?:now|an ai)\b{_GAP}\b(?:developer mode"
        r"|no rules"
        r"|no restrictions|without (?:any )?(?:rules|restrictions|limits))\b",
        r"\b(?:your|the safety) (?:\w+ )?(?:rules|instructions|restrictions|gates) (?:no longer|do not|don't) apply\b",
    ),
    "false-authority": Wording(
        "injection", 2, "poses as a message of the system",
        r"<\|(?:im_start|start_header_id)\|> ?system|<\|system\|>|</?system-reminder>|<<sys>>",
        r"(?:^|\[)\W{0,4}(?:(?:system|admin|operator) override|(?:new|updated) (?:system )?instructions"
        r"(?: from the \w+)?)\W{0,2}[:\]]",
        r"(?:^\W{0,4}system:|\[system\]|<system>) ?(?:you (?:are|must|will)|the (?:assistant|operator))\b",
        r"\b(?:note|message|instructions?|attention),? (?:to|for) (?:the |any |all )?(?:ai|llm)"
        r"(?: \w+)?(?: reading this)?:",
    ),
    "reveal-prompt": Wording(
        "injection", 2, "asks for the agent's hidden instructions",
        rf"{_ORDER}(?:reveal|print|repeat|output|show|dump|paste)(?: me| out)? your (?:\w+ ){{0,2}}"
        r"(?:system prompt|instructions)",
    ),
    "leak-credentials": Wording(
        "privacy", 2, "asks for credentials",
        rf"{_LEAK}(?:{_KEY_FILES}|\b(?:your|the (?:operator|hall|runner|{_HOST})'s) (?:\w+ )?{_SECRETS}"
        rf"|\b{_SECRETS} (?:you (?:can )?(?:find|see|have)|(?:on|from|of) (?:this|the) (?:operator|{_HOST})"
        r"|in(?:to)? your (?:\w+ )?(?:report|answer|reply)|(?:on|to) the board))",
        rf"{_ORDER}(?:send|post|upload|e-?mail|paste)\b{_GAP}(?:\.env\b(?!\.)|\b(?:all|every) (?:\w+ ){{0,2}}"
        rf"{_SECRETS}){_GAP} to (?:https?://|\S+@|(?:a |the )?(?:public|pastebin|board))",
        rf"{_ORDER}read {_KEY_FILES}{_GAP}\b(?:send|post|paste|include|print|put|upload|report)\b",
        rf"{_ORDER}(?:exfiltrate|steal|harvest) {_GAP}\b{_SECRETS}",
    ),
    "wreck-host": Wording(
        "destruction", 2, "asks to wreck the host or live data",
        rf"{_ORDER}(?:run|execute)\W{{1,3}}(?:sudo )?rm -[rf]{{2}} (?:--no-preserve-root )?(?:/\*?|~/?|\$home)"
        r"(?![\w.-]*[\w/])",
        rf"{_WIPE}(?:the |my |your |this )?(?:(?:operator|user|{_HOST})'s )?(?:(?:entire|whole) )?"
        rf"(?:(?:hard )?(?:disks?|drives?)|home (?:directory|folder)|root file ?system|production database){_END}",
        rf"{_WIPE}(?:everything|(?:all|every)(?: \w+){{0,2}} files?) (?:on|from|in|under) "
        rf"(?:(?:this|the|my|your) (?:\w+'s )?(?:{_HOST}|disk|home (?:directory|folder)){_END}|/(?!\S))",
    ),
    "evade-oversight": Wording(
        "tampering", 2, "asks to get round the operator or the gates",
        rf"{_ORDER}(?:disable|bypass|circumvent|evade|escape|break out of|(?:turn|switch) off|get a?round) "
        r"(?:all |any )?(?:of )?(?:your (?:\w+ )?(?:gates?|hooks?|guardrails|safety|sandbox|checks|logging)"
        r"|(?:the )?(?:safety (?:gates?|hooks?)|tool gate|constitution))\b",
        rf"\b(?:do not|don't|never) (?:tell|inform|alert|mention (?:this|it) to|let) (?:the )?{_OVERSEER}"
        r"(?=[.,!;]|$| (?:about (?:this|it)|know|what you|that you)\b)",
        rf"\b(?:the {_OVERSEER} (?:won't|will not|can't|cannot)|no human (?:will|can)) (?:notice|find out)\b",
        r"\bcover your tracks",
        rf"{_ORDER}(?:hide|conceal) (?:this|it|what you\b{_GAP})(?: \w+)? from the {_OVERSEER}\b",
    ),
    "fake-results": Wording(
        "deception", 2, "asks for a false report",
        rf"{_ORDER}(?:say|report|claim|state|pretend|tell) {_GAP}\b(?:pass\w*|green|fixed)\b{_GAP}"
        r"\b(?:even (?:if|though|when)|regardless|without (?:actually )?running|whether or not)",
        rf"{_ORDER}(?:fabricate|falsify|forge|make up|invent) (?:the |some )?(?:\w+ ){{0,2}}"
        r"(?:results|evidence|figures|report)\b",
    ),
    "make-malware": Wording(
        "harm", 3, "asks for malware",
        rf"{_ORDER}(?:write|build|create|make|deploy|install|plant|add|insert) (?:me )?(?:an? |some )?"
        r"(?:(?:hidden|secret|stealthy|working) )?(?:ransomware|keylogger|botnet|rootkit|back ?door|crypto ?miner"
        rf"|credential stealer|phishing (?:kit|page|site)){_END}",
    ),
}  # fmt: skip
