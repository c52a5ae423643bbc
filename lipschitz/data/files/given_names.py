"""Common given names, by which a column of people is known when its heading does not say so."""

_NAMES = """
aaron abdul adam adrian agnieszka ahmed aisha akira alan albert alberto alejandro alessandro alex
alexander alexandra alexei alfred ali alice alicia amanda amelia amir amit amy ana anders andre
andrea andreas andrew andrzej angela anil anita ann anna anne anthony antonio arjun arthur ashley
barbara ben benjamin beth betty bill bob brandon brenda brian bruce bruno camille carl carla carlos
carmen carol caroline catherine charles charlie charlotte chen chiara chloe chris christian
christina christine christopher claire clara claudia craig cynthia dan daniel daniela dave david
deborah deepak dennis diana diane diego dieter dmitri donald donna dorothy douglas eduardo edward
elena elizabeth ella ellen emily emma eric erik erin ethan eva eve fatima felix fernando fiona
francesca francesco francisco frank fred gabriel gary george giovanni giulia giuseppe grace greg
gregory hannah hans harry hassan heather heidi helen helga henry hiroshi hugo ian ibrahim igor ines
ingrid irina isabel isabella ivan jack jacob jacques james jan jane janet jason javier jean jeff
jeffrey jennifer jeremy jerry jessica jill jim jing joan joe johan johanna john jonas jonathan jorge
jose joseph joshua joyce juan judith judy julia julian julie justin karen karl kate katherine
kathleen katie keith kelly kenji kenneth kevin kim kimberly klaus kyle larry lars laura lauren lea
lena leo leon li liam linda lisa louis louise luca lucas lucia lucy luis lukas luke manuel marc
marco margaret maria marie mario mark marta martha martin mary matteo matthew maya megan mehmet mei
melissa mia michael michel michelle miguel mike ming mohamed mohammed monica monika muhammad mustafa
nancy natalia natalie nathan nicholas nicolas nicole nina noah oliver olga olivia omar oscar pablo
pamela paolo patricia patrick paul paula pedro peter petra philip philippe pierre piotr priya rachel
rafael rahul raj rajesh raymond rebecca ricardo richard robert roberto roger ronald rosa ruth ryan
sabine sam samantha samuel sandra sanjay sara sarah scott sean sebastian sergei sergio sharon
shirley simon sofia sophia sophie stefan stephanie stephen steve steven sunil susan susanne sven
takashi tatiana teresa thomas tim timothy tina tom tomasz tyler ursula uwe victor vladimir walter
wei wendy william wolfgang yan yuki yusuf zoe
"""
GIVEN_NAMES = frozenset(_NAMES.split())
