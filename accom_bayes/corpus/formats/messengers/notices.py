"""What messengers write under a person's name. The lists are model-written.

Each runs through English, German, Dutch, French, Spanish, Portuguese, Italian, Russian, Chinese
and Japanese.
"""

import re


def _any(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


_DELETED = _any(
    "this message was deleted(?: by admin.*)?|you deleted this message|message deleted",
    "diese nachricht wurde gelöscht|du hast diese nachricht gelöscht",
    "dit bericht is verwijderd|(?:je|u) hebt dit bericht verwijderd",
    "ce message a été supprimé|vous avez supprimé ce message",
    "se eliminó este mensaje|este mensaje fue eliminado|eliminaste este mensaje",
    "(?:es[st]a )?mensagem (?:foi )?(?:apagada|eliminada)|(?:você )?apagou es[st]a mensagem",
    "questo messaggio è stato eliminato|hai eliminato questo messaggio",
    "(?:данное |это )?сообщение (?:было )?удалено|вы удалили (?:данное|это) сообщение",
    "(?:此|这条|該|该)(?:消息|信息|訊息)已被?[删刪]除|[你您]已?[删刪]除了?(?:此|这条)(?:消息|信息|訊息)",
    "このメッセージ[はを]削除(?:されました|しました)|メッセージを削除しました",
)
_CALL = _any(
    "missed (?:group )?(?:voice|video) call",
    "verpasster (?:sprach|video)anruf",
    "gemiste? (?:spraak|video)(?:oproep|gesprek)",
    "appel (?:vocal|vidéo) manqué",
    "(?:llamada(?: de voz)?|videollamada) perdida",
    "(?:chamada|ligação) de (?:voz|vídeo) (?:perdida|não atendida)|videochamada não atendida",
    "(?:chiamata vocale|videochiamata) persa",
    "пропущенный (?:аудио|видео)?звонок",
    "未接(?:语音|視訊|语音|語音|视频)(?:通话|通話|来电|來電)",
    "不在着信(?: ?[(（].*)?|(?:音声|ビデオ)通話の不在着信",
)
_ENCRYPTED = _any(
    "messages and calls are end-to-end encrypted|nachrichten und anrufe sind ende-zu-ende",
    "berichten en (?:oproepen|gesprekken) (?:worden|zijn) end-to-end",
    "les messages et les appels sont chiffrés|los mensajes y las llamadas están cifrados",
    "as mensagens e (?:as )?(?:chamadas|ligações) são (?:protegidas|encriptadas)",
    "i messaggi e le chiamate sono crittografati|сообщения и звонки защищены сквозным",
    "(?:消息|訊息)[和與]通[话話].{0,6}端[到對]端加密|メッセージと通話はエンドツーエンド",
)
_LOCATION = _any(
    "live location shared|live-standort (?:wird )?geteilt|live ?locatie gedeeld",
    "(?:localisation|position) en direct partagée|ubicación en tiempo real compartida",
    "localização (?:em tempo real|atual) (?:com)?partilhada|posizione in tempo reale condivisa",
    "(?:трансляция|передача) гео(?:данных|позиции)|已?(?:共享|分享)(?:实时|即時)位置",
    "ライブ位置情報を共有.{0,5}",
)
_POLL = (
    "(?-i:POLL|UMFRAGE|PEILING|SONDAGE|ENCUESTA|ENQUETE|SONDAGGIO|ОПРОС|投票|アンケート) ?[:：]\n"
)
WHATSAPP = re.compile(
    rf"(?is)(?:{_DELETED}|{_CALL}|(?-i:null)|waiting for this message|{_LOCATION})[.。]?"
    rf"|(?:{_ENCRYPTED}|{_POLL}).*"
)
EDITED = re.compile(
    r"(?i)<[^<>\n]{0,30}(?:edit|bearbeit|bewerkt|modifi|измен|редакт|编辑|編輯|編集)[^<>\n]{0,12}>$"
)

_LEFT_OUT = _any(
    "omitted|weggelassen|ausgeschlossen|weggelaten|absente?|omise?|retirée?|manquante?",
    "omitid[oa]|ocultad[oa]|omess[oa]|отсутствует|пропущен[оа]?|опущен[оа]?|已?(?:省略|忽略)",
    "(?:は|が)?(?:含まれていません|省略されました)",
)
_THING = _any(
    "image|video|audio|sticker|gif|document|contact card|video note|bild|dokument|afbeelding",
    "vidéo|imagen|imagem|vídeo|áudio|figurinha|documento|immagine",
    "изображение|видео|аудиофайл|аудио|стикер|документ|图片|图像|圖片|视频|影片|音频|贴图|貼圖|文档",
    "画像|動画|ビデオ|音声|スタンプ|ドキュメント",
)
_ATTACHED = _any(
    "attached|anhang|angehängt|bijgevoegd|bijlage|jointe?|adjunto|anexado|anexo|allegato",
    "добавлен|прикреплен|вложени|附件|附加|添付",
)
_MEDIA = r"m[eéí]d[iy]|медиа|媒[体體]|影音|メディア|omit|省略"
_FILE = r"\A[^\n]{1,200}\.\w{2,4}(?: • [^\n<]{1,30}?)?"
DOCUMENT = re.compile(rf"{_FILE}\s*\Z")
PLACEHOLDER = re.compile(
    rf"(?i)\A<(?=[^<>\n]{{0,40}}(?:{_MEDIA}|{_LEFT_OUT}))[^<>\n]{{1,50}}>(?=\n|\Z)"
    rf"|(?:\A|{_FILE} ){_THING} ?{_LEFT_OUT}\.?\Z"
    rf"|(?:{_FILE} )?<[^<>\n]{{0,12}}{_ATTACHED}[^<>\n]{{0,200}}\.\w{{2,4}} ?>"
    rf"|{_FILE} ?[(（][^()\n]{{0,12}}{_ATTACHED}[^()\n]{{0,12}}[)）]"
    r"(?:\n[^\n]{1,200}\.\w{2,4}\Z)?"
    r"|\A[\w ]{1,20}: https://maps\.google\.com/\?q=\S+\Z"
)
OMITTED = re.compile(rf"(?i)\u200e[^\u200e\n]{{1,30}}{_LEFT_OUT}\.?\s*\Z")  # after a caption

# Messenger's and Instagram's reactions, which have no subject.
META = re.compile(
    r"(?i)"
    + _any(
        r"(?:[^\n]{1,40} )?reacted \W{1,12} to your message|liked a message",
        r"[^\n]{0,40}hat mit \W{1,12} auf deine nachricht reagiert|gefällt eine nachricht",
        r"[^\n]{0,40}(?:heeft|reageerde) met \W{1,12} (?:gereageerd )?op je bericht ?\w*",
        r"[^\n]{0,40}a réagi (?:par |avec )?\W{1,12} à votre message|a aimé un message",
        r"[^\n]{0,40}(?:reaccionó|reagiu) co[nm] \W{1,12} (?:a tu mensaje|à sua mensagem)",
        r"le gustó un mensaje|curtiu uma mensagem",
        r"[^\n]{0,40}ha (?:reagito con|aggiunto la reazione) \W{1,12} al tuo messaggio",
        r"[^\n]{0,40}отреагировал\S* \W{0,12}на ваше сообщение\W*",
        r"[^\n]{0,40}(?:对你的消息.{0,12}(?:回应|心情)\W*|メッセージに\W{1,12}でリアクションしました)",
        r"you are now connected on messenger|say hi to your new facebook friend, .{1,40}",
        r"the (?:video )?(?:call|chat) ended|(?:audio call|video chat) ended",
    )
    + r"[.。]? ?"
)
# What follows the sender's name, or "you", in their other notices.
META_ACTS = re.compile(
    r"(?i)\s?"
    + _any(
        r"(?:sent|shared) (?:an?|\d+) (?:attachment|photo|video|sticker|gif|link|voice message"
        r"|story|post|reel|(?:live )?location)s?|unsent a message",
        r"missed (?:a|your) (?:video )?c(?:all|hat)(?: from .+)?",
        r"(?:named|left|joined) the (?:group|call|video chat).*",
        r"(?:added|removed) .+ (?:to|from) the group",
        r"(?:set|changed|cleared) (?:the|your|his|her|their) (?:own |group |chat )?"
        r"(?:nickname|photo|theme|emoji|quick reaction).*",
        r"started an? (?:audio |video )?c(?:all|hat)",
        r"has?t einen anhang gesendet|(?:heeft|hebt) een bijlage (?:verzonden|gestuurd)",
        r"(?:a|avez) envoyé une pièce jointe|(?:envió|enviaste|ha enviado) un archivo adjunto",
        r"enviou um anexo|hai? inviato un allegato|отправил\S* вложение",
        r"发送了(?:一个)?附件|傳送了.{0,3}附件|(?:さん)?が?添付ファイルを送信しました",
    )
    + r"[.。]"
)
META_YOU = ("You", "Du", "Je", "Jij", "Vous", "Você", "Вы", "你", "あなた")
